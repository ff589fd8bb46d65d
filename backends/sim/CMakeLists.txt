tilebound_plugin(sim gpu)
