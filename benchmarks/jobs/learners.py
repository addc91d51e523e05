"""The trained transfer methods, each beside a plain version of itself.

No original of SingleCellNet, ItClust or SignacX runs from Python without R or TensorFlow. Their baselines are the same
algorithms with the same settings, written directly in numpy and scikit-learn on dense float64 tables of the chosen
genes. They compute labels only, where sclabel also checks its input and gives confidence and novelty.
"""

import itertools
from collections.abc import Callable

import numpy as np
from anndata import AnnData
from harness import Inputs, Race, job
from scipy import sparse, special, stats

import sclabel as sl

Plain = Callable[[AnnData, np.ndarray, AnnData], np.ndarray]
"""Takes the reference, its type numbers and the query, and returns the query's type numbers."""


def race(inputs: Inputs, method: str, peers: dict[str, Plain]) -> Race:
    reference, query = inputs.cells(5_000), inputs.cells(30_000, seed=1)
    types, labels = np.unique(reference.obs["cell_type"].astype(str), return_inverse=True)
    truth = query.obs["cell_type"].astype(str).to_numpy()

    def ours() -> np.ndarray:
        sl.tl.transfer(query, reference, "cell_type", method=method)
        return query.obs["transfer_best"].astype(str).to_numpy()

    def agreement(a: np.ndarray, b: np.ndarray) -> str:
        return f"{np.mean(a == b):.1%} equal; {np.mean(a == truth):.1%} and {np.mean(b == truth):.1%} right"

    calls = {name: lambda peer=peer: types[peer(reference, labels, query)] for name, peer in peers.items()}
    return Race(ours, calls, agreement=agreement)


@job("`transfer`, logistic: 5,000 x 30,000 cells")
def logistic(inputs: Inputs) -> Race:
    import celltypist
    from sklearn.linear_model import LogisticRegression

    def scikit_learn(reference: AnnData, labels: np.ndarray, query: AnnData) -> np.ndarray:
        return LogisticRegression().fit(reference.X, labels).predict_proba(query.X).argmax(axis=1)

    def cell_typist(reference: AnnData, labels: np.ndarray, query: AnnData) -> np.ndarray:
        model = celltypist.train(
            reference, labels.astype(str), use_SGD=True, max_iter=5
        )  # Far faster than its default.
        return celltypist.annotate(query, model).predicted_labels["predicted_labels"].astype(int).to_numpy()

    return race(inputs, "logistic", {"LogisticRegression": scikit_learn, "CellTypist": cell_typist})


@job("`transfer`, SingleCellNet: 5,000 x 30,000 cells")
def singlecellnet(inputs: Inputs) -> Race:
    return race(inputs, "singlecellnet", {"numpy and RandomForestClassifier": plain_singlecellnet})


@job("`transfer`, ItClust: 5,000 x 30,000 cells")
def itclust(inputs: Inputs) -> Race:
    return race(inputs, "itclust", {"numpy": plain_itclust})


@job("`transfer`, SignacX: 5,000 x 30,000 cells")
def signacx(inputs: Inputs) -> Race:
    return race(inputs, "signacx", {"numpy and scipy": plain_signacx})


def dense(adata: AnnData, genes: np.ndarray) -> np.ndarray:
    return sparse.csr_array(adata.X[:, genes]).astype(np.float64).toarray()


def correlations(table: np.ndarray, members: np.ndarray) -> np.ndarray:
    return np.nan_to_num(stats.zscore(members * 1.0).T @ stats.zscore(table) / len(table))


def top_genes(reference: AnnData, labels: np.ndarray, n_genes: int) -> np.ndarray:
    from sklearn.feature_selection import f_classif

    return np.argsort(-np.nan_to_num(f_classif(reference.X, labels)[0]))[:n_genes]


def plain_singlecellnet(reference: AnnData, labels: np.ndarray, query: AnnData) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier

    rng = np.random.default_rng(0)
    detected = np.ravel((reference.X > 0).sum(axis=0))
    high = np.ravel(reference.X.sum(axis=0)) > 2 * detected
    genes = np.flatnonzero((detected > 0.05 * len(labels)) | ((detected > 0.001 * len(labels)) & high))
    table, members = dense(reference, genes), labels[:, None] == np.unique(labels)
    pairs = set()
    for member, order in zip(members.T, np.argsort(-correlations(table, members)), strict=True):
        candidates = np.array(list(itertools.combinations([*order[:10], *order[-10:]], 2)))
        features = table[:, candidates[:, 0]] > table[:, candidates[:, 1]]
        uses = np.zeros(len(genes))
        for pair in candidates[np.argsort(-correlations(features * 1.0, member))]:
            if uses[pair].max() < 3 and uses.sum() < 2 * 25:
                uses[pair] += 1
                pairs.add(tuple(genes[pair]))
    used, positions = np.unique(sorted(pairs), return_inverse=True)
    train, test = (
        values[:, positions[:, 0]] > values[:, positions[:, 1]]
        for values in (dense(reference, used), dense(query, used))
    )
    shuffled = rng.permuted(rng.permuted(train, axis=0), axis=1)[:70]
    forest = RandomForestClassifier(1000, n_jobs=-1, random_state=0)
    forest.fit(np.vstack([train, shuffled]), [*labels, *[labels.max() + 1] * len(shuffled)])
    return forest.predict_proba(test)[:, :-1].argmax(axis=1)


def plain_itclust(reference: AnnData, labels: np.ndarray, query: AnnData) -> np.ndarray:
    """One hidden layer, as ItClust has for up to 5,000 cells."""
    rng = np.random.default_rng(0)
    genes = top_genes(reference, labels, 500)
    train, test = (
        np.nan_to_num(x / np.linalg.norm(x, axis=1)[:, None]) for x in (dense(reference, genes), dense(query, genes))
    )
    train, test = (np.clip((x - train.mean(axis=0)) / train.std(axis=0), -6, 6) for x in (train, test))
    width = 16 if len(train) <= 500 else 64 if len(train) <= 2000 else 128
    limit = np.sqrt(6 / (len(genes) + width))
    w, v = rng.uniform(-limit, limit, (len(genes), width)), rng.uniform(-limit, limit, (width, len(genes)))
    b, c = np.zeros(width), np.zeros(len(genes))

    def batches() -> list[np.ndarray]:
        return np.split(rng.permutation(len(train)), range(256, len(train), 256))

    def step(
        parameters: list[np.ndarray], velocities: list[np.ndarray], gradients: list[np.ndarray], rate: float
    ) -> None:
        for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
            velocity[:] = 0.9 * velocity - rate * gradient
            parameter += velocity

    def closeness(z: np.ndarray) -> np.ndarray:
        return 1 / (1 + (z**2).sum(axis=1)[:, None] - 2 * z @ centres.T + (centres**2).sum(axis=1))

    for drops, rate in itertools.product((True, False), (0.1, 0.01, 0.001)):
        velocities = [np.zeros_like(parameter) for parameter in (w, b, v, c)]
        for rows in itertools.chain.from_iterable(batches() for _ in range(50)):
            x = train[rows]
            seen = x * (rng.random(x.shape) > 0.2) / 0.8 if drops else x
            z = np.tanh(seen @ w + b)
            mask = (rng.random(z.shape) > 0.2) / 0.8 if drops else 1
            y = np.tanh((z * mask) @ v + c)
            dy = 2 * (y - x) * (1 - y**2) / x.size
            dz = dy @ v.T * mask * (1 - z**2)
            step([w, b, v, c], velocities, [seen.T @ dz, dz.sum(axis=0), (z * mask).T @ dy, dy.sum(axis=0)], rate)

    targets = np.eye(labels.max() + 1)[labels]
    centres = (targets / targets.sum(axis=0)).T @ np.tanh(train @ w + b)
    velocities, least, last_gain = [np.zeros_like(parameter) for parameter in (w, b, centres)], np.inf, 0
    for epoch in range(2000):
        loss = 0.0
        for rows in batches():
            x = train[rows]
            z = np.tanh(x @ w + b)
            k = closeness(z)
            q = k / k.sum(axis=1)[:, None]
            loss -= np.sum(targets[rows] * np.log(q)) / len(train)
            g = 2 * k * (targets[rows] - q) / len(rows)
            dz = (g.sum(axis=1)[:, None] * z - g @ centres) * (1 - z**2)
            step(
                [w, b, centres],
                velocities,
                [x.T @ dz, dz.sum(axis=0), g.sum(axis=0)[:, None] * centres - g.T @ z],
                0.01,
            )
        if loss < least - 0.001:
            least, last_gain = loss, epoch
        elif epoch - last_gain >= 4:
            break
    return closeness(np.tanh(test @ w + b)).argmax(axis=1)


def plain_signacx(reference: AnnData, labels: np.ndarray, query: AnnData) -> np.ndarray:
    """Each decision's 100 networks are the columns of one matrix."""
    from scipy.cluster.hierarchy import linkage

    rng = np.random.default_rng(0)
    genes = top_genes(reference, labels, 2000)
    table, test = dense(reference, genes), dense(query, genes)
    train, test = (np.nan_to_num(x / np.linalg.norm(x, axis=1)[:, None]) for x in (table, test))
    branches = [[label] for label in np.unique(labels)]
    means = np.array([table[labels == label].mean(axis=0) for label in np.unique(labels)])
    chances = np.ones((len(test), len(means)))
    for merged in linkage(means, "average", "correlation")[:, :2].astype(int):
        first, second = (branches[branch] for branch in merged)
        branches.append(first + second)
        sides = [np.flatnonzero(np.isin(labels, side)) for side in (first, second)]
        p = stats.mannwhitneyu(table[sides[0]], table[sides[1]], method="asymptotic").pvalue
        folds = abs(np.subtract(*(np.log1p(np.expm1(table[rows]).mean(axis=0)) for rows in sides)))
        passes = (p < 0.05 / len(genes)) & (folds >= 0.25)
        markers = np.lexsort((-folds, ~passes))[: np.clip(passes.sum(), 20, 200)]
        x = train[np.concatenate([rng.choice(rows, 1000) for rows in sides])][:, markers]
        lowest, ranges = x.min(axis=0), np.maximum(np.ptp(x, axis=0), 1e-9)
        networks = plain_ensemble((x - lowest) / ranges, rng)
        outputs = plain_outputs(networks, (test[:, markers] - lowest) / ranges)[1].mean(axis=2)
        chances[:, first] *= (outputs[0] / outputs.sum(axis=0))[:, None]
        chances[:, second] *= (outputs[1] / outputs.sum(axis=0))[:, None]
    return chances.argmax(axis=1)


def plain_outputs(networks: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hidden = special.expit(x @ networks[:-5] + networks[-5])
    return hidden, special.expit(hidden * networks[-4:-2, None] + networks[-2:, None])


def plain_ensemble(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    networks = rng.standard_normal((x.shape[1] + 5, 100))
    networks[:-5] /= np.sqrt(x.shape[1])
    targets = np.repeat(np.eye(2), len(x) // 2, axis=1)[:, :, None]
    steps, previous = np.full(networks.shape, 0.1), np.zeros(networks.shape)
    for _ in range(100):
        hidden, outputs = plain_outputs(networks, x)
        errors = (outputs - targets) * outputs * (1 - outputs)
        back = (errors * networks[-4:-2, None]).sum(axis=0) * hidden * (1 - hidden)
        slopes = np.vstack([x.T @ back, back.sum(axis=0), (errors * hidden).sum(axis=1), errors.sum(axis=1)])
        signs = np.sign(slopes) * (abs(slopes) >= 0.01)
        agreement = signs * previous
        steps = np.clip(steps * np.select([agreement > 0, agreement < 0], [1.2, 0.5], 1), 1e-10, 0.1)
        previous = np.where(agreement < 0, 0, signs)
        networks -= previous * steps
    return networks
