"""The protocol on the wire. It can send and keep malformed messages, and judges none."""
