"""Time and state against the number of variables and the stream's length, beside the online kernel estimate.

python -m benchmarks.red_scaling
"""

import time

import numpy as np

from benchmarks.red_peers import online_kernels, red
from benchmarks.red_synthetic import mixture
from pipeline.packing import pack
from pipeline.red import Red
from pipeline.settings.model import ModelSettings

ROWS, STRETCH = 50_000, 1000


def main() -> None:
    red(mixture(2, 1, 200)[0])
    print("variables  us early  us late  kernels / late  KB early  KB late")
    for variables in (10, 50, 250):
        stream = mixture(variables, 1, 3000)[0]
        start = time.process_time()
        online_kernels(stream, every=300)
        peer = (time.process_time() - start) / 3000 * 1e6

        rng, model, block = np.random.default_rng(0), Red(ModelSettings()), stream.block()
        loading, modes = rng.normal(size=(4, variables)), rng.uniform(-5, 5, (5, variables))
        costs, sizes = [], []
        for _ in range(ROWS // STRETCH):
            values = rng.normal(size=(STRETCH, 4)) @ loading + rng.normal(size=(STRETCH, variables))
            values += modes[rng.integers(len(modes), size=STRETCH)]
            start = time.process_time()
            model.process(block._replace(values=values))
            costs.append((time.process_time() - start) / STRETCH * 1e6)
            sizes.append(len(pack(model.state())) / 1000)
        early, late = np.median(costs[1:10]), np.median(costs[-10:])
        print(
            f"{variables:>9}{early:>10.1f}{late:>9.1f}{peer / late:>16.1f}{sizes[1]:>10.0f}{sizes[-1]:>9.0f}"
        )


if __name__ == "__main__":
    main()
