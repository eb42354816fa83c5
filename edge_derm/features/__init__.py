"""Hair removal, the ABCD features and the F flag of `ddcnn-f`, on a model's resized pixels."""
