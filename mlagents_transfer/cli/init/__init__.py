"""mlagents-transfer init"""
