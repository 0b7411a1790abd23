"""Global attacks that follow a trained model's gradient in its edges."""
