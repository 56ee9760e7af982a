"""How a contract has changed. `audit` judges the same changes as its surface family."""
