# -DKERMES_SANITIZE=address,undefined or thread: the builds of `make sanitize`.

set(KERMES_SANITIZE "" CACHE STRING "The sanitisers to build with")
if(KERMES_SANITIZE)
  # LLVM is built without the run-time types that the check of virtual calls reads.
  set(flags -fsanitize=${KERMES_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -D_GLIBCXX_ASSERTIONS")
  add_compile_options(${flags})
  add_link_options(${flags} LINKER:-rpath,${KERMES_TOOLCHAIN}/lib)
endif()
