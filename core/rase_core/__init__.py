"""The RaSE engine and the protocols that plugins implement. It knows no plugin."""
