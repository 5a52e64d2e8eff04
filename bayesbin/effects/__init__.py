"""From coefficients to standardised risks, and from those to the measures that contrast them."""
