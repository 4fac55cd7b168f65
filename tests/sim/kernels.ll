; Kernels for the simulator's tests, over buffers of i32. Workgroups have 128 work-items, so that
; they have several waves on every card.

target triple = "amdgcn-amd-amdhsa"

@tile = internal addrspace(3) global [128 x i32] poison

; out[i] = a[i] + b[i]
define amdgpu_kernel void @add(ptr addrspace(1) %out, ptr addrspace(1) %a, ptr addrspace(1) %b) {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %group, 128
  %i = add i32 %first, %lane
  %a.i = getelementptr i32, ptr addrspace(1) %a, i32 %i
  %b.i = getelementptr i32, ptr addrspace(1) %b, i32 %i
  %x = load i32, ptr addrspace(1) %a.i
  %y = load i32, ptr addrspace(1) %b.i
  %sum = add i32 %x, %y
  %out.i = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %sum, ptr addrspace(1) %out.i
  ret void
}

; out[i] = value
define amdgpu_kernel void @fill(ptr addrspace(1) %out, i32 %value) {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %group, 128
  %i = add i32 %first, %lane
  %out.i = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %value, ptr addrspace(1) %out.i
  ret void
}

; out[0] = the number of whichever workgroup comes last
define amdgpu_kernel void @claim(ptr addrspace(1) %out) {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  store i32 %group, ptr addrspace(1) %out
  ret void
}

; out[i] = i + 1, by way of a private array of at least 16 elements
define internal void @through(ptr addrspace(1) %out, ptr addrspace(5) %array) alwaysinline {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %group, 128
  %i = add i32 %first, %lane
  %place = and i32 %i, 15
  %slot = getelementptr i32, ptr addrspace(5) %array, i32 %place
  store volatile i32 %i, ptr addrspace(5) %slot
  %loaded = load volatile i32, ptr addrspace(5) %slot
  %value = add i32 %loaded, 1
  %out.i = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %value, ptr addrspace(1) %out.i
  ret void
}

define amdgpu_kernel void @small_scratch(ptr addrspace(1) %out) {
  %array = alloca [16 x i32], addrspace(5)
  call void @through(ptr addrspace(1) %out, ptr addrspace(5) %array)
  ret void
}

; So large that ROCr lends the queue its scratch for one launch only.
define amdgpu_kernel void @large_scratch(ptr addrspace(1) %out) {
  %array = alloca [1024 x i32], addrspace(5)
  call void @through(ptr addrspace(1) %out, ptr addrspace(5) %array)
  ret void
}

; out[i] = 127 - i, by way of shared memory
define amdgpu_kernel void @reverse(ptr addrspace(1) %out) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %i
  store i32 %i, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %mirror = sub i32 127, %i
  %theirs = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
  %value = load volatile i32, ptr addrspace(3) %theirs
  %out.i = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %value, ptr addrspace(1) %out.i
  ret void
}

define amdgpu_kernel void @reverse_without_barrier(ptr addrspace(1) %out) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %i
  store i32 %i, ptr addrspace(3) %mine
  %mirror = sub i32 127, %i
  %theirs = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
  %value = load volatile i32, ptr addrspace(3) %theirs
  %out.i = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %value, ptr addrspace(1) %out.i
  ret void
}

; The compiler cannot see that the assembly is a load, so it adds no wait.
define amdgpu_kernel void @load_without_wait(ptr addrspace(1) %out) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %loaded = call i32 asm sideeffect "global_load_dword $0, $1, off", "=&v,v"(ptr addrspace(1) %out)
  %value = add i32 %loaded, 1
  %out.i = getelementptr i32, ptr addrspace(1) %out, i32 %i
  store i32 %value, ptr addrspace(1) %out.i
  ret void
}

define amdgpu_kernel void @unknown_instruction() {
  call void asm sideeffect ".long 0xffffffff", ""()
  ret void
}

; Runs until flag[0] is not 0, having set flag[1].
define amdgpu_kernel void @spin(ptr addrspace(1) %flag) {
  %started = getelementptr i32, ptr addrspace(1) %flag, i32 1
  store volatile i32 1, ptr addrspace(1) %started
  br label %look
look:
  %value = load volatile i32, ptr addrspace(1) %flag
  %set = icmp ne i32 %value, 0
  br i1 %set, label %done, label %look
done:
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
