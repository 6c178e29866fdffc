"""Descriptions of GPUs, from which XLA makes devices that can compile but not run."""

from functools import cache
from typing import NamedTuple

from jax.experimental import topologies

from bandit_jax._engine.hardware import Hardware


class Card(NamedTuple):
    capability: tuple[int, int]
    multiprocessors: int
    threads_on_each: int
    shared_kib: int
    ghz: float
    gb_a_second: int
    cache_mib: int
    memory_gb: int


CARDS = {
    "h100": Card((9, 0), 132, 2048, 228, 1.98, 3352, 50, 85),
    "t4": Card((7, 5), 40, 1024, 64, 1.59, 320, 4, 16),
}
JAX_SHARE = 0.75  # of a card's memory, by default


@cache
def hardware(name):
    """What the engine would find on a machine with this card."""
    card = CARDS[name]
    major, minor = card.capability
    description = f"""
        platform_name: "CUDA" device_description_str: "{name}" dnn_version_info {{ major: 9 }}
        gpu_device_info {{
            cuda_compute_capability {{ major: {major} minor: {minor} }}
            driver_version: "13.0.0" runtime_version: "13.0.0"
            core_count: {card.multiprocessors} fpus_per_core: {128 if major >= 9 else 64}
            clock_rate_ghz: {card.ghz} memory_bandwidth: {card.gb_a_second * 10**9}
            device_memory_size: {card.memory_gb * 10**9} l2_cache_size: {card.cache_mib << 20}
            threads_per_core_limit: {card.threads_on_each}
            threads_per_block_limit: 1024 threads_per_warp: 32
            shared_memory_per_core: {card.shared_kib << 10} shared_memory_per_block: 49152
            shared_memory_per_block_optin: {(card.shared_kib - (major > 7)) << 10}
            registers_per_core_limit: 65536 registers_per_block_limit: 65536
            block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
        }}"""
    found = topologies.get_topology_desc(
        platform="cuda", target_config=description, topology="1x1x1"
    )
    return Hardware.of_gpus(tuple(found.devices), int(JAX_SHARE * card.memory_gb * 1e9))
