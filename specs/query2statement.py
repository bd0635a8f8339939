from donkey import Specification
from wirers.query2statement import QueryToStatementWirer


class QueryToStatementSpecification(Specification):
    config = "../properties/query2statement.properties"
    wirer = QueryToStatementWirer
