"""LGFR: local and global features of the review, fused."""
