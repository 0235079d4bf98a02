interface Senior extends Paid {}
