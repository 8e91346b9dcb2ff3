"""What models read of a review: its ids, its words and the encoder's vector."""
