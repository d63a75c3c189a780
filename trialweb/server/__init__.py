"""Running trialweb: the web server, its workers, health, metrics and logs."""
