"""What users implement, and what their code is shown."""
