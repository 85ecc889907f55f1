"""The per-image work: decode, segment, embed, and keep the result on disk."""
