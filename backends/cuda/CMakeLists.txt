tilebound_plugin(cuda cuda_emit)

# The emitter is a library of its own, which tests use without the rest.
get_target_property(sources tilebound_cuda SOURCES)
list(FILTER sources EXCLUDE REGEX "/cuda/emit/[^/]*$")
set_target_properties(tilebound_cuda PROPERTIES SOURCES "${sources}")
