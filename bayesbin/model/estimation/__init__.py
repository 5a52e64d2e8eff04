"""From a solution to risks and effects, with every risk valid and the link checked."""
