"""Train, score and use models that estimate each appliance's power from a house's aggregate."""
