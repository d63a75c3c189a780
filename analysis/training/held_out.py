"""The liver patients on whom no network is trained, so that all can be tested on the same ones."""


def is_test_case(case: int) -> bool:
    return case % 5 == 0
