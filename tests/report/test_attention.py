from driftline.report.attention import score_concerns


def test_a_stream_with_one_class_is_not_fine_however_accurate():
    for majority, reason in (1.0, "Only one class so far"), (0.99, "Fine"):
        so_far = {"scored": 2000, "accuracy": 1.0, "majority_accuracy": majority}
        assert max(score_concerns(so_far, so_far, None, 50)).reason == reason
