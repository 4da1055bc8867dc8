import unittest

import tally


class Test(unittest.TestCase):
    def test_it_says_what_it_does(self):
        self.assertEqual(tally.__doc__, "Counts words.")
