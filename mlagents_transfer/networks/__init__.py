"""The agent's torch modules. They read no files and do not depend on the trainer."""
