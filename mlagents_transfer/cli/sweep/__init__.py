"""mlagents-transfer sweep: runs mlagents-learn for every variant with every seed."""
