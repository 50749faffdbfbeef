"""When a feed really delivers and how much, and what to advise from that."""
