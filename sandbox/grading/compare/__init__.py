"""Two results in, a judgement out. Nothing here sees a connection."""
