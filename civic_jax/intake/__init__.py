"""The service of the paper's section 7: residents report and verify, and staff act."""
