tilebound_plugin(hip hip_emit)

# The emitter is a library of its own, which tests use without the rest.
get_target_property(sources tilebound_hip SOURCES)
list(FILTER sources EXCLUDE REGEX "/hip/emit/[^/]*$")
set_target_properties(tilebound_hip PROPERTIES SOURCES "${sources}")
