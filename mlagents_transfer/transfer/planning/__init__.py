"""What a run starts from: the method, the parts that are loaded, and the printed plan."""
