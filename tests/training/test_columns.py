from dulcet.training.columns import columns


def test_cells_are_aligned_by_their_width_and_stay_text():
    text = columns(["listener", "r"], [["字[red]\x1b", 0.126], [":smile:", None]])
    assert text.splitlines() == ["listener     r", "字[red]?  0.13", ":smile:      -"]
