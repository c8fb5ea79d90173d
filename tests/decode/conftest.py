collect_ignore = ["fuzz.py"]
