"""Teaching the network, from what people labelled or from what moves."""
