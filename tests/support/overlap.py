from planwave.graph.touches import patterns


def overlap(first, second):
    """Compares every pair of alternatives, which the product's index avoids."""
    return any(one.overlaps(other) for one in patterns(first) for other in patterns(second))
