"""Actor-critics whose actor is a multi-winners Kohonen feature map."""
