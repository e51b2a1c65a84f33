_target_: distillation.Distillation
