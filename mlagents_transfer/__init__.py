"""ML-Agents trainers with which an agent keeps its skill when its sensors change."""
