"""The conversation on screen: its entries, and how events become them."""
