tilebound_plugin(debug)
