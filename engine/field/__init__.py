"""The field loop: design a sample, pack it for people, and bring their answers back."""
