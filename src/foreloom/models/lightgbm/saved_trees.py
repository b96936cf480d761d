"""The check of saved trees. LightGBM trusts its text: a wrong count or index there crashes the process, or hangs it."""

import re

import numpy as np

_HEADER = {
    "version": r"v\d", "num_class": "1", "num_tree_per_iteration": "1", "label_index": "0",
    "max_feature_idx": r"\d{1,7}", "objective": "regression|huber|gamma|poisson|tweedie",
    "feature_names": r"[\w ]+", "feature_infos": r"[-+.:\[\]\w ]+",
}  # fmt: skip
_WHOLE, _REAL = r"-?\d{1,10}+", r"-?(?:\d++(?:\.\d++)?+(?:e[-+]\d{1,3}+)?+|inf)"
_TREE = {
    **dict.fromkeys(("num_leaves", "num_cat", "split_feature", "decision_type", "left_child", "right_child"), _WHOLE),
    **dict.fromkeys(("cat_boundaries", "cat_threshold"), _WHOLE),
    **dict.fromkeys(("split_gain", "threshold", "leaf_value", "shrinkage"), _REAL),
}
"""The fields of a tree that forecasting reads, each with the pattern of its numbers."""
_LISTS = {key: re.compile(rf"(?:{number}(?: {number})*+)?", re.ASCII) for key, number in _TREE.items()}
_OF_EACH_SPLIT = ("split_feature", "decision_type", "left_child", "right_child", "split_gain", "threshold")


def checked_trees(text: str) -> str:
    """Return the text with only the lines that forecasting reads, or raise a ValueError if they are not trees."""
    header, *trees = map(_fields, re.split(r"\nTree=\d+\n", text.partition("\nend of trees")[0]))
    if not all(re.fullmatch(pattern, header.get(key, ""), re.ASCII) for key, pattern in _HEADER.items()) or not all(
        _is_tree(tree, int(header["max_feature_idx"])) for tree in trees
    ):
        raise ValueError("its trees are malformed")
    lines = ["tree", *(f"{key}={header[key]}" for key in _HEADER), ""]
    for i, tree in enumerate(trees):
        lines += [f"Tree={i}", *(f"{key}={tree[key]}" for key in _TREE if key in tree), "", ""]
    return "\n".join([*lines, "end of trees", ""])


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _is_tree(tree: dict[str, str], last_feature: int) -> bool:
    """Return whether a tree's lists have matching lengths, and whether each index in them points inside the tree."""
    if not all(pattern.fullmatch(tree.get(key, "")) for key, pattern in _LISTS.items()):
        return False
    lists = {key: np.array(tree.get(key, "").split(), dtype=np.float64) for key in _TREE}
    splits, bounds = len(lists["leaf_value"]) - 1, lists["cat_boundaries"]
    sets = max(len(bounds) - 1, 0)
    if any(len(lists[key]) != splits for key in _OF_EACH_SPLIT):
        return False
    children = np.stack([lists["left_child"], lists["right_child"]])  # A later split, or the complement of a leaf.
    return bool(
        lists["num_leaves"].tolist() == [splits + 1]
        and lists["num_cat"].tolist() == [sets]
        and ((lists["split_feature"] >= 0) & (lists["split_feature"] <= last_feature)).all()
        and np.where(children < 0, children >= -splits - 1, (children > np.arange(splits)) & (children < splits)).all()
        and np.isin(lists["threshold"][lists["decision_type"] % 2 == 1], np.arange(sets)).all()
        and (
            not sets or (bounds[0] == 0 and (np.diff(bounds) >= 0).all() and bounds[-1] == len(lists["cat_threshold"]))
        )
    )
