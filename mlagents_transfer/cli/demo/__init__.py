"""mlagents-transfer demo"""
