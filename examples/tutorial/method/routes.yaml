_target_: routes.Routes
