"""mlagents-transfer imitate"""
