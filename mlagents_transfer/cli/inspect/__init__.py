"""mlagents-transfer inspect"""
