"""How each controller under test is obtained and started, and the words that its scenarios use."""
