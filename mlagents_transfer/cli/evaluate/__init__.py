"""mlagents-transfer evaluate"""
