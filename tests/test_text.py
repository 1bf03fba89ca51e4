from uptdnet.text import table


def test_figures_stand_to_the_right_and_words_to_the_left():
    rows = [(1200, "0.5 (0.4 to 0.6)", "50 m away"), (7, "-", "2 km from you")]
    assert table(["n", "MRR", "Why"], rows).splitlines() == [
        "    n               MRR  Why",
        "-----  ----------------  -------------",
        "1,200  0.5 (0.4 to 0.6)  50 m away",
        "    7                 -  2 km from you",
    ]
