import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tagmend_train.losses import ASL, BCE, MLLSC, SPLC, Focal, Hill

LOSSES = {
    "bce": BCE,
    "focal": Focal,
    "focal, gamma 0.5": lambda: Focal(gamma=0.5),
    "asl": ASL,
    "asl, gamma 0.5": lambda: ASL(gamma_positive=0.5),
    "hill": Hill,
    "splc": lambda: SPLC(warmup_epochs=0),
    "mllsc": MLLSC,
    "mllsc as printed": lambda: MLLSC(warmup_epochs=0, adaptive=False),
    "mllsc over asl": lambda: MLLSC(ASL(), warmup_epochs=0, adaptive=False),
}
every_loss = pytest.mark.parametrize("make", LOSSES.values(), ids=LOSSES)


def case(seed):
    generator = torch.Generator().manual_seed(seed)
    return 2 * torch.randn(8, 6, generator=generator), torch.randint(2, (8, 6), generator=generator)


def up(z):
    return -((1 - z.sigmoid()) ** 2) * z.sigmoid().log()


def down(z):
    return -(z.sigmoid() ** 2) * (1 - z.sigmoid()).log()


@every_loss
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_loss_and_gradient_stay_finite_at_extreme_logits(make, dtype):
    logits = torch.tensor([[-80, -30, 0, 30, 80]] * 3, dtype=dtype, requires_grad=True)
    loss = make()(logits, torch.tensor([1, 0, -1])[:, None].expand(3, 5))
    loss.backward()
    assert loss.isfinite()
    assert logits.grad.isfinite().all()


@every_loss
def test_unknown_labels_add_nothing(make):
    logits, observed = case(0)
    observed[:, 4:] = -1
    loss = make()(logits.requires_grad_(), observed)
    loss.backward()
    assert loss.item() == pytest.approx(make()(logits[:, :4], observed[:, :4]).item())
    assert not logits.grad[:, 4:].any()


@given(st.integers(0, 2**32 - 1))
def test_each_loss_is_its_formula(seed):
    logits, observed = case(seed)
    z = logits.double()
    p = z.sigmoid()
    q = (p - 0.05).clamp(min=0)
    corrected = torch.where(p < 0.6, down(z), up(z))
    formulas = {
        "bce": (-p.log(), -(1 - p).log()),
        "focal": (up(z), down(z)),
        "asl": (-p.log(), -(q**4) * (1 - q).log()),
        "hill": (up(z - 1), (1.5 - p) * p**2),
        "splc": (up(z - 1), corrected),
        "mllsc": (up(z), down(z)),  # still warming up
        "mllsc as printed": (torch.where(p > 0.55, up(z - 1), down(z - 1)), corrected),
    }
    for name, sides in formulas.items():
        expected = torch.where(observed == 1, *sides).sum(1).mean().item()
        assert LOSSES[name]()(logits, observed).item() == pytest.approx(expected, rel=1e-4), name


@pytest.mark.parametrize(("adaptive", "pulled_up"), [(True, True), (False, False)])
def test_only_the_printed_mllsc_abandons_a_tag_whose_scores_are_all_low(adaptive, pulled_up):
    observed = (torch.arange(200) < 20).long()[:, None]
    logits = (torch.linspace(-4, -3, 200)[:, None] + 2 * observed).requires_grad_()
    loss = MLLSC(warmup_epochs=1, adaptive=adaptive)
    loss(logits, observed)
    loss.next_epoch()
    loss(logits, observed).backward()
    assert bool((logits.grad[:20] < 0).all()) == pulled_up


def test_adaptive_mllsc_corrects_both_sides_but_not_a_trusted_label():
    logits = torch.cat([torch.linspace(-5, -3, 180), torch.linspace(1, 3, 20)])[:, None].requires_grad_()
    observed = (logits > 0).long()
    observed[[0, 199]] = 1 - observed[[0, 199]]
    loss = MLLSC(warmup_epochs=1)
    loss(logits, observed)
    loss.next_epoch()
    restored = MLLSC(warmup_epochs=1)
    restored.load_state_dict(loss.state_dict())
    for trusted, signs in ((None, [1, -1]), (torch.ones(200, 1, dtype=torch.bool), [-1, 1])):
        [gradient] = torch.autograd.grad(restored(logits, observed, trusted), logits)
        assert gradient[[0, 199], 0].sign().tolist() == signs
