import jax
import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import kernels as reference

from bayeszoo import models
from bayeszoo.models.gaussian_process import masked, normal_log_density

pytestmark = pytest.mark.usefixtures("float64")

RNG = np.random.default_rng(0)
A, B, LENGTHS = RNG.random((6, 3)), RNG.random((4, 3)), np.array([0.3, 1.0, 2.0])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (models.RBF(LENGTHS, 2.0), 2.0 * reference.RBF(LENGTHS)),
        (models.Matern32(LENGTHS), reference.Matern(LENGTHS, nu=1.5)),
        (models.Matern52(0.4), reference.Matern(0.4, nu=2.5)),
        (models.Linear(3.0), 3.0 * reference.DotProduct(0.0)),
        (
            np.float64(2) * models.RBF(0.5) * models.Linear() + 1.0,
            2.0 * reference.RBF(0.5) * reference.DotProduct(0.0) + 1.0,
        ),
        ((lambda a, b: a @ b.T) + models.RBF(), reference.DotProduct(0.0) + reference.RBF()),
    ],
)
def test_kernels_match_scikit_learn(ours, theirs):
    np.testing.assert_allclose(ours(A, B), theirs(A, B), rtol=1e-9)


@pytest.mark.parametrize("width", [1, 6, 100])
def test_a_rough_kernel_gives_equal_points_the_same_covariance_wherever_they_lie(width):
    x = np.random.default_rng(1).random((40, width))
    variances = np.diag(models.Matern12(0.01)(x, x))
    assert np.ptp(variances) == 0
    assert variances[0] == pytest.approx(1, abs=2e-7)


@pytest.mark.parametrize("width", [5, 20])
def test_an_additive_kernel_is_the_sum_over_its_groups(width):
    rng = np.random.default_rng(1)
    a, lengths, shares = rng.random((6, width)), 0.5 + rng.random(width), rng.random(width - 1)
    columns = np.array([0, *range(width - 1)])  # the first parameter has two columns
    labels = np.arange(width - 1) % 3
    kernel = models.Additive(labels, lengths, shares, models.Matern52, tuple(columns))
    expected = 0
    for group in range(3):
        own = labels[columns] == group
        part = reference.Matern(lengths[own], nu=2.5)(a[:, own], a[:2, own])
        expected += shares[labels == group].sum() * part
    np.testing.assert_allclose(jax.jit(kernel.__call__)(a, a[:2]), expected, rtol=1e-9)


@pytest.mark.parametrize("rows", [1, 2, 7, 8])
def test_half_of_a_symmetric_matrix_gives_the_whole_and_its_gradient(rows):
    rng = np.random.default_rng(2)
    x, weights = rng.random((rows, 3)), rng.standard_normal((rows, rows))
    kernel = models.Additive(np.array([0, 1, 0]), 0.4, rng.random(3), models.Matern32)
    found, expected = (
        jax.jit(jax.value_and_grad(lambda x, f=f: (weights * kernel(x, f(x))).sum()))(x)
        for f in (lambda x: x, lambda x: x + 0)
    )
    np.testing.assert_allclose(np.append(*found), np.append(*expected), atol=1e-9)


def test_the_density_and_its_written_out_gradient_are_exact():
    y = np.linspace(-1, 1, 6)

    def ours(length, mean):
        return models.GaussianProcess(models.Matern52(length), A, mean, noise=0.2).log_prob(y)

    def exact(length, mean):
        covariance = reference.Matern(length, nu=2.5)(A) + 0.04 * np.eye(6)
        return multivariate_normal(np.full(6, mean), covariance).logpdf(y)

    value, slopes = jax.jit(jax.value_and_grad(ours, (0, 1)))(0.7, 0.3)
    step = 1e-6
    assert value == pytest.approx(exact(0.7, 0.3))
    assert slopes[0] == pytest.approx((exact(0.7 + step, 0.3) - exact(0.7 - step, 0.3)) / 2 / step)
    assert slopes[1] == pytest.approx((exact(0.7, 0.3 + step) - exact(0.7, 0.3 - step)) / 2 / step)


def test_masked_rows_add_only_a_constant_to_the_density():
    covariance, keep = reference.RBF(0.5)(A) + 0.1 * np.eye(6), np.array([1, 0, 1, 1, 0, 1], bool)
    y = np.where(keep, np.linspace(-1, 1, 6), 0.0)
    exact = multivariate_normal(cov=covariance[np.ix_(keep, keep)]).logpdf(y[keep])
    assert normal_log_density(masked(covariance, keep), y) == pytest.approx(
        exact - np.log(2 * np.pi)
    )


def test_wrong_shapes_are_named():
    with pytest.raises(ValueError, match=r"mean.*\(6,\).*\(6, 1\)"):
        models.GaussianProcess(models.RBF(), A, A[:, :1], noise=0.1)
    with pytest.raises(ValueError, match="each of 3 columns"):
        models.RBF(np.ones(2))(A, B)
    with pytest.raises(TypeError, match="not its values"):
        models.GaussianProcess(np.eye(6), A, noise=0.1)


class Cauchy(models.RBF):
    """A user's base, which takes the same paths as ours."""

    profile = staticmethod(lambda squared_distance: 1 / (1 + squared_distance))


@pytest.mark.parametrize(("columns", "others"), [(5, None), (20, None), (20, 3)])
def test_an_additive_kernels_gradient_is_that_of_its_formula(columns, others):
    rng = np.random.default_rng(3)
    labels, weights = rng.integers(4, size=columns), rng.standard_normal((6, others or 6))

    def ours(x, lengths, shares):
        kernel = models.Additive(labels, lengths, shares, Cauchy)
        return (weights * kernel(x, x[:others] + 0.1 if others else x)).sum()

    def formula(x, lengths, shares):
        squares = ((x[:, None] - (x[:others] + 0.1 if others else x)) / lengths) ** 2
        members = (labels[:, None] == np.arange(4)).astype(float)
        return (weights * (Cauchy.profile(squares @ members) @ (shares @ members))).sum()

    given = rng.random((6, columns)), 0.5 + rng.random(columns), rng.random(columns)
    found, expected = (jax.jit(jax.value_and_grad(f, range(3)))(*given) for f in (ours, formula))
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-9)
    assert jax.jit(ours)(*given) == pytest.approx(expected[0])


@pytest.mark.parametrize("labels", [[1, 2, 1], [0.0, 1.0, 0.0], [7, -1, 7]])
def test_any_labels_name_the_same_groups(labels):
    x = np.random.default_rng(4).random((4, 3))
    found = jax.jit(lambda labels: models.Additive(labels)(x, x))(np.array(labels))
    np.testing.assert_allclose(
        found, models.RBF(variance=2)(x[:, ::2], x[:, ::2]) + models.RBF()(x[:, 1], x[:, 1])
    )


def test_an_additive_kernel_whose_base_reads_a_latent_has_every_derivative():
    def between(alpha):
        class Scaled(models.RBF):
            profile = staticmethod(lambda squared_distance: 1 / (1 + alpha * squared_distance))

        return models.Additive(np.arange(20), base=Scaled)(
            np.zeros((1, 20)), np.ones((1, 20))
        ).sum()

    assert jax.grad(between)(1.0) == pytest.approx(-20 / 4)
    assert jax.jit(jax.jacfwd(between))(1.0) == pytest.approx(-20 / 4)
    assert jax.jit(jax.grad(jax.grad(between)))(1.0) == pytest.approx(40 / 8)


class Product(models.Kernel):
    def __call__(self, a, b):
        return a @ b.T


class Doubled(models.RBF):
    def __call__(self, a, b):
        return 2 * super().__call__(a, b)


@pytest.mark.parametrize("base", [Product, Product(), Doubled, models.RBF(0.3)])
def test_a_base_that_is_more_than_its_profile_is_refused(base):
    with pytest.raises(ValueError, match=r"subclass that overrides.*profile"):
        models.Additive(np.arange(3), base=base)
