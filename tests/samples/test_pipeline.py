import unittest

from harness import SAMPLES, SampleTest, run


class PipelineTest(SampleTest):
    def test_every_shape_counts_the_same_primes(self) -> None:
        for workers, buffer in ((1, 0), (4, 1), (50, 64)):
            counted = run(SAMPLES / "pipeline", "--count", 10_000, "--workers", workers, "--buffer", buffer)
            self.assertEqual(counted, "1229 primes\n")

    def test_the_last_stage_cancels_the_others(self) -> None:
        self.assertEqual(run(SAMPLES / "pipeline", "--count", 10**12, "--first", 10), "10 primes\n")

    def test_an_error_or_a_time_out_stops_every_stage(self) -> None:
        self.assertIn("failed at 500", self.refusal("pipeline", "--count", 10**12, "--fail-at", 500))
        self.assertIn("timeout", self.refusal("pipeline", "--count", 10**12, "--timeout-ms", 20))


if __name__ == "__main__":
    unittest.main()
