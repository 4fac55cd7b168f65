"""Cards for XLA to compile for, each as a GpuTargetConfigProto in text."""


def h100() -> str:
    """An H100 SXM. The rates' keys are XLA's numbers for types."""

    def rates(*rows: tuple[list[int], float, int, int]) -> str:
        return " ".join(
            f"rate_infos {{key: {key} value {{clock_rate_ghz: {clock} units_per_core: {units}"
            f" ops_per_clock: {ops}}}}}"
            for keys, clock, units, ops in rows
            for key in keys
        )

    scalar = rates(([4, 8, 12], 1.98, 64, 1), ([10, 16], 1.98, 128, 2), ([11], 1.98, 128, 1))
    matrix = rates(
        ([2, 6, 19, 20, 23, 24, 25, 28, 29, 33, 35, 36], 1.83, 4, 1024),
        ([10, 16], 1.83, 4, 512),
        ([11], 1.83, 4, 256),
        ([12], 1.98, 4, 32),
    )
    return f"""
    platform_name: "CUDA" device_description_str: "NVIDIA H100" dnn_version_info {{major: 9}}
    gpu_device_info {{
      name: "NVIDIA H100 80GB HBM3" core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
      cuda_compute_capability {{major: 9 feature_extension: ACCELERATED_FEATURES}}
      threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
      thread_dim_limit_x: 1024 thread_dim_limit_y: 1024 thread_dim_limit_z: 64
      block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
      registers_per_core_limit: 65536 registers_per_block_limit: 65536
      shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
      shared_memory_per_core: 233472 l2_cache_size: 52428800 device_address_bits: 64
      device_memory_size: 84942979072 memory_bandwidth: 3352320000000
      driver_version: "13.0.0" runtime_version: "12.8.0" compile_time_toolkit_version: "12.8.0"
      dnn_version: "9.10.0" cub_version: "3.1.2"
      scalar_unit_description {{{scalar}}} matrix_unit_description {{{matrix}}}
    }}"""


def mi300x() -> str:
    limits = {"thread_dim_limit": (1024,) * 3, "block_dim_limit": (2**31 - 1, 2**16, 2**16)}
    fields = {
        f"{name}_{axis}": limit
        for name in limits
        for axis, limit in zip("xyz", limits[name], strict=True)
    }
    fields |= {f"shared_memory_per_{unit}": 2**16 for unit in ("block", "block_optin", "core")}
    fields |= {f"registers_per_{unit}_limit": 2**16 for unit in ("block", "core")}
    return f"""
    platform_name: "ROCM" device_description_str: "AMD MI300X" dnn_version_info {{}}
    gpu_device_info {{
      rocm_compute_capability {{gcn_arch_name: "gfx942:sramecc+:xnack-"}} runtime_version: "7.2.0"
      core_count: 304 fpus_per_core: 128 clock_rate_ghz: 2.1 device_address_bits: 64
      threads_per_warp: 64 threads_per_block_limit: 1024 threads_per_core_limit: 2048
      l2_cache_size: 4194304 device_memory_size: 206141652992 memory_bandwidth: 5324800000000
      {" ".join(f"{name}: {value}" for name, value in fields.items())}
    }}"""


TARGETS = {"h100": h100, "mi300x": mi300x}
