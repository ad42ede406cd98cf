"""What a workspace holds beside its code: its repository, and the documents written for oven."""
