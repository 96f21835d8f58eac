"""The two optimisers of the civic models: ours, and the paper's."""

import jax
import optax

_CLIP = 5.0


def make_optimizer(
    name: str, learning_rate: float, steps: int, weight_decay: float
) -> optax.GradientTransformation:
    """AdamW on a cosine, or SGD with momentum whose rate falls tenfold for the last 30%."""
    if name == "sgd":
        schedule = optax.piecewise_constant_schedule(learning_rate, {round(0.7 * steps): 0.1})
        return optax.chain(optax.clip_by_global_norm(_CLIP), optax.sgd(schedule, momentum=0.9))
    adamw = optax.adamw(
        optax.warmup_cosine_decay_schedule(0, learning_rate, steps // 20, steps),
        weight_decay=weight_decay,
        mask=lambda params: jax.tree.map(lambda array: array.ndim == 2, params),
    )
    return optax.chain(optax.clip_by_global_norm(_CLIP), adamw)
