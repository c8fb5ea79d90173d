"""One module per format. Each has `recognises(message)` and `read(message)`, envelopes aside."""
