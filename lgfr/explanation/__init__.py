"""Why a review got its rating, or an item its rank."""
