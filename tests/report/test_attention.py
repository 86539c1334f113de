from driftline.report.attention import concern


def test_a_stream_with_one_class_is_not_fine_however_accurate():
    for majority, reason in (1.0, "Only one class so far"), (0.99, "Fine"):
        so_far = {"accuracy": 1.0, "majority_accuracy": majority}
        assert concern(999, 900, so_far, so_far, []).reason == reason
